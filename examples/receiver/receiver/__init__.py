"""An example receiver that verifies, stores and processes webhooks. See README.md."""
