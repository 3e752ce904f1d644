"""Settings, tables, the queue protocol and file storage."""
