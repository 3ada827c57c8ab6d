"""A webhook receiver that does every duty itself. See README.md."""
