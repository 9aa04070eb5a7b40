"""One module per command. A command delays its slow imports until it runs."""
