"""The methods for curves, as the command offers them."""
