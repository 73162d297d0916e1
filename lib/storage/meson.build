lib_sources += files(
  'array.c',
  'chain.c',
  'gather.c',
  'hash.c',
  'overflow.c',
  'record.c',
  'regions.c',
  'slabs.c',
)
