"""The most that one dataset may hold. docs/data.md lists these figures."""

GIB = 2**30

MAX_UPLOAD_BYTES = 20 * GIB
MAX_UNPACKED_BYTES = 40 * GIB
MAX_WORKBOOK_BYTES = 2 * GIB
"""An xlsx file, unpacked. Unlike the other formats, it has to be read into memory whole."""

MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 500_000_000
MAX_NUMBER = 1e100
"""A larger one counts as missing, so that sums of squares stay finite."""
MAX_IMAGES = 1_000_000
MAX_IMAGE_PIXELS = 80_000_000
MAX_IMAGE_BYTES = GIB // 4

MAX_CLASSES = 1_000
MAX_NAME_LENGTH = 1_000
"""Characters in an id, a class name or a column name."""
