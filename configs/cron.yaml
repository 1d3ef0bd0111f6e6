# Near-real-time data from cron. The section `fetch` holds for every command that downloads.
fetch:
  catch-up: 1d  # an outage up to this long loses nothing
  max-age: 6h
  keep: 2d
