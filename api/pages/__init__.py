"""HTML pages. Each module gathers what its template shows; charts are inline SVG."""
