"""``sizer``: from files and options to a scale-space product. See docs/sizer-extending.md."""
