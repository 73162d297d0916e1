lib_sources += files(
  'lock.c',
  'misuse.c',
  'pages.c',
  'scratch.c',
  'spawn.c',
  'wait.c',
  'wait_log.c',
)
