lib_sources += files(
  'array.c',
  'chain.c',
  'hash.c',
  'overflow.c',
  'record.c',
  'regions.c',
  'slabs.c',
)
