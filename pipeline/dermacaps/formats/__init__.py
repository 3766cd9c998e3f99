"""Image file formats: recognising them, checking their headers, and reading their colours."""
