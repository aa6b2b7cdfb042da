"""Results as pages, terminal tables and figures. Nothing is computed here."""
