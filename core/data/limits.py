"""The most that one dataset may hold. docs/data.md lists these figures."""

GIB = 2**30

MAX_UPLOAD_BYTES = 20 * GIB
MAX_UNPACKED_BYTES = 40 * GIB
MAX_WORKBOOK_BYTES = 2 * GIB
"""An xlsx file, unpacked. Unlike most formats, it has to be read into memory whole."""
MAX_JSON_BYTES = GIB // 4
"""So has a JSON document, and a line of JSON Lines."""
MAX_LABEL_FILE_BYTES = GIB // 4
"""A label file, unpacked."""

MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 500_000_000
MAX_SPARSE_CELLS = 20_000_000
"""The extent of a worksheet that is nine tenths empty."""
MAX_NUMBER = 1e100
"""A larger one counts as missing, so that sums of squares stay finite."""
MAX_IMAGES = 1_000_000
MAX_IMAGE_PIXELS = 80_000_000
MAX_IMAGE_BYTES = GIB // 4

MAX_CLASSES = 1_000
MAX_NAME_LENGTH = 1_000
"""Characters in an id, a class name or a column name."""
