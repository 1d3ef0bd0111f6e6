"""The methods for images and multivariate data, as the command offers them."""
