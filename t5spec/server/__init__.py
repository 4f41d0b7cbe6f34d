"""An HTTP server over the translator, which existing clients can use."""
