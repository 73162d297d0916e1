lib_sources += files(
  'loans.c',
  'heap_share.c',
  'lock.c',
  'misuse.c',
  'pages.c',
  'spawn.c',
  'wait.c',
  'wait_log.c',
)
