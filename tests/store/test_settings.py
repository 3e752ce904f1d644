import os
import stat

import pytest

from store.settings import Settings


@pytest.mark.parametrize(("before", "home", "inside"), [(0o755, 0o700, 0o755), (0o1777, 0o1777, 0o700)])
def test_an_existing_home_is_made_private_and_of_a_shared_one_only_our_part(tmp_path, before, home, inside):
    umask = os.umask(0o022)
    for name in ("storage", "theirs"):
        (tmp_path / name).mkdir()
    tmp_path.chmod(before)
    Settings(home=tmp_path).make_home_private()
    os.umask(umask)
    modes = [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("", "storage", "theirs")]
    assert modes == [home, inside, 0o755]
