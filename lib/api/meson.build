lib_sources += files(
  'freeing.c',
  'loop.c',
  'obj.c',
  'str.c',
  'table.c',
  'u64.c',
)
