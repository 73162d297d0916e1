lib_sources += files(
  'heap_share.c',
  'lock.c',
  'misuse.c',
  'pages.c',
  'scratch.c',
  'spawn.c',
  'wait.c',
  'wait_log.c',
)
