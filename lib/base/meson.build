lib_sources += files(
  'loans.c',
  'heap_share.c',
  'lock.c',
  'misuse.c',
  'pages.c',
  'parking.c',
  'spawn.c',
  'wait.c',
)
