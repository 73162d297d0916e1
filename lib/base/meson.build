lib_sources += files(
  'lock.c',
  'misuse.c',
  'pages.c',
  'spawn.c',
  'wait.c',
)
