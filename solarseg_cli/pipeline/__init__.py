"""The steps joined: from what a user names to a product on disk."""
