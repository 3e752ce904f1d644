"""A grid's results as tables: for a paper, a spreadsheet or a page."""
