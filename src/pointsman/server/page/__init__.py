"""The page at `/`: one document that holds no data, and the routes that its script reads."""
