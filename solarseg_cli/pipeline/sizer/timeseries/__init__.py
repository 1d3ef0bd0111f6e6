"""The methods of ``sizer`` for time series, and its alarm."""
