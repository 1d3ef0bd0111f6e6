# Near-real-time data from cron. The section `fetch` holds for every command that downloads.
fetch:
  source: nrt
  max-age: 6h  # older data than this is a fault
