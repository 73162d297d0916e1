lib_sources += files(
  'obj.c',
  'str.c',
  'table.c',
  'u64.c',
)
