"""Who may call: API keys and browsers' sessions."""
