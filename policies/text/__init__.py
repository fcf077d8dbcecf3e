"""Read and match text: folding, Markdown, patterns, JSON and differences."""
