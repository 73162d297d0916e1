lib_sources += files(
  'array.c',
  'chain.c',
  'hash.c',
  'overflow.c',
  'regions.c',
  'slabs.c',
)
