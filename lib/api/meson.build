lib_sources += files(
  'freeing.c',
  'inline.c',
  'loop.c',
  'map.c',
  'move.c',
  'obj.c',
  'str.c',
  'table.c',
  'u64.c',
)
