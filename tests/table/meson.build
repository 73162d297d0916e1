table_fixtures = static_library(
  'table_fixtures',
  'fixtures.c',
  'items.c',
  'model.c',
  dependencies: support,
)

# Each program, with the suites that it is in besides `table`.
table_programs = {
  'batches': [],
  'chains': [],
  'changed_limits': [],
  'counters': [],
  'increments': [],
  'limits': [],
  'live_walks': [],
  'loops': [],
  'map_batches': [],
  'maps': [],
  'memory': [],
  'misuse': [],
  'move': [],
  'objects': [],
  'operations': [],
  'options': [],
  'ownership': [],
  'properties': ['soak'],
  'scenarios': [],
  'sets': [],
  'shares': [],
  'string_maps': [],
  'strings': [],
  'sweeps': [],
  'threads': ['soak'],
  'walks': [],
}
# These start no thread.
if get_option('b_sanitize') != 'thread'
  table_programs += {'hashing': [], 'keys': []}
endif
if not sanitized
  table_programs += {'scale': ['slow']}
endif
# Sanitizers and emulators add resident memory of their own.
if not sanitized and not meson.is_cross_build()
  table_programs += {'resident': []}
endif
foreach name, suites : table_programs
  test(
    name,
    executable(name, name + '.c', link_with: table_fixtures, dependencies: [support, tally_dep]),
    suite: ['table'] + suites,
    timeout: 600,
  )
endforeach

# fuzz.sh builds these in a tree of its own, where everything is instrumented for libFuzzer. Any
# other tree that clang builds has them too, on request, which lets clang-tidy read them.
if cc.has_link_argument('-fsanitize=fuzzer-no-link')
  foreach name : ['fuzz_environment', 'fuzz_operations']
    executable(
      name,
      name + '.c',
      'fuzz_failure.c',
      include_directories: include_directories('../../lib'),
      link_args: '-fsanitize=fuzzer',
      link_with: [table_fixtures, libtally.get_static_lib()],
      dependencies: [support, tally_dependencies],
      build_by_default: false,
    )
  endforeach
endif
if not sanitized and find_program('clang', required: false).found()
  test('fuzz', find_program('fuzz.sh'), suite: ['table', 'slow', 'soak'], timeout: 900)
endif
