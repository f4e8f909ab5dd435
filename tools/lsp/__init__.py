"""The language server. Only `server` needs pygls."""
