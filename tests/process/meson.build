emulated = meson.is_cross_build()
process_common = declare_dependency(
  link_with: static_library('process_common', 'common.c', 'load.c', dependencies: support),
  dependencies: support,
)

# ---- With the library's memory and threads in the test's hands: see resources.h ----

wrap_args = []
foreach call : [
  'aligned_alloc',
  'asprintf',
  'calloc',
  'free',
  'malloc',
  'mmap',
  'mmap64',
  'munmap',
  'open_memstream',
  'pthread_create',
  'realloc',
  'reallocarray',
  'strdup',
]
  wrap_args += '-Wl,--wrap=' + call
endforeach
wrapped_library = custom_target(
  'wrapped_library',
  input: [libtally.get_static_lib(), 'library_data.ld'],
  output: 'wrapped_library.o',
  command: [
    cc.cmd_array(),
    ['-r', '-nostdlib', '-o', '@OUTPUT@', '-T', '@INPUT1@'],
    ['-Wl,--whole-archive', '@INPUT0@', '-Wl,--no-whole-archive'],
    wrap_args,
  ],
)
resources = static_library('resources', 'resources.c', dependencies: support)

wrapped_tests = get_option('b_sanitize') == 'thread' ? {} : {'scarcity': {}}
if not sanitized
  wrapped_tests += {'read_only': {}}
endif
# An emulator takes minutes over the thousands of runs in these.
if not sanitized and not emulated
  wrapped_tests += {
    'each_fault': {'args': '-DKEYS=64'},
    'each_fault_at_length': {'source': 'each_fault', 'args': '-DKEYS=500', 'suite': 'slow'},
    'report_faults': {'args': stats_args},
  }
endif
foreach name, extra : wrapped_tests
  program = executable(
    name,
    extra.get('source', name) + '.c',
    wrapped_library,
    c_args: extra.get('args', []),
    link_with: resources,
    dependencies: [process_common, tally_dependencies],
  )
  test(name, program, suite: ['process', extra.get('suite', [])], timeout: 900)
endforeach

# ---- With the shared library, as a program gets it ----

shared_tally = libtally.get_shared_lib()

test(
  'threads',
  executable(
    'threads',
    'threads.c',
    c_args: '-DSHORT_LIVED_THREADS=@0@'.format(sanitized or emulated ? 1200 : 10000),
    link_with: shared_tally,
    dependencies: process_common,
  ),
  suite: 'process',
  timeout: 900,
)

foreach name : ['backlog', 'grace', 'throttling']
  test(
    name,
    executable(name, name + '.c', link_with: shared_tally, dependencies: process_common),
    suite: 'process',
    timeout: 900,
  )
endforeach

# The sanitizers' own locks do not survive a fork among threads, and they need vast address space.
if sanitized
  subdir_done()
endif

plain_tests = {'exit': {}}
# qemu-user ignores RLIMIT_AS and has no seccomp. Version 7.2 also crashes when the child of a
# threaded process starts a thread.
if not emulated
  flavours = []
  foreach flavour : ['bp', 'memb', 'qsbr']
    flavours += dependency('liburcu-' + flavour, include_type: 'system')
  endforeach
  plain_tests += {
    'churn': {'suite': 'soak'},
    'flavours': {'dependencies': flavours},
    'fork': {},
    'helper': {},
    'kernel': {},
    'membarrier': {'dependencies': cc.find_library('dl')},
    'slow_locks': {'dependencies': cc.find_library('dl')},
    'system_calls': {'args': '-DMANUAL_PATH="@0@"'.format(meson.project_source_root() / 'docs/process.md')},
  }
endif
foreach name, extra : plain_tests
  program = executable(
    name,
    name + '.c',
    c_args: extra.get('args', []),
    link_with: shared_tally,
    dependencies: [process_common, extra.get('dependencies', [])],
  )
  test(name, program, suite: ['process', extra.get('suite', [])], timeout: 900)
endforeach

foreach name : emulated ? ['dlopen'] : ['dlopen', 'late_fork']
  program = executable(
    name,
    name + '.c',
    c_args: [
      '-DLIBRARY_PATH="@0@"'.format(shared_tally.full_path()),
      '-DCOPY_PATH="@0@"'.format(second_copy.full_path()),
      '-DCHILD_MAY_START_THREADS=@0@'.format(emulated ? 0 : 1),
      '-DLIBURCU_PATH="@0@/liburcu-bp.so"'.format(dependency('liburcu-bp').get_variable('libdir')),
    ],
    dependencies: [support, cc.find_library('dl')],
    export_dynamic: true,
  )
  test(name, program, depends: [shared_tally, second_copy], suite: 'process', timeout: 900)
endforeach

# ---- A user's program under checkers, with no suppressions ----

if emulated
  subdir_done()
endif

# For each checker: the mistake to plant, and what the report on it must say.
checkers = {
  'thread': ['race', 'SUMMARY: ThreadSanitizer: data race.* in write_to_a_borrowed_item'],
  'address': ['leak', 'Direct leak of'],
  'valgrind': ['leak', 'blocks are definitely lost'],
}
expect_report = find_program('expect-report')
valgrind = find_program('valgrind', required: get_option('tests'))
foreach checker, planted : checkers
  # valgrind 3.19 cannot read the DWARF 5 that clang writes.
  if checker == 'valgrind' and not (valgrind.found() and cc.get_id() == 'gcc')
    continue
  endif
  flags = checker == 'valgrind' ? [] : ['-fsanitize=' + checker]
  if not cc.links('int main(void) { return 0; }', args: flags, name: checker)
    continue
  endif
  program = executable(
    'checked_by_' + checker,
    'checked_program.c',
    c_args: [test_args, flags, '-g'],
    link_args: flags,
    override_options: ['optimization=1', 'b_lundef=false'],
    include_directories: public_includes,
    link_with: shared_tally,
    dependencies: dependency('threads'),
  )
  command = [program]
  if checker == 'valgrind'
    command = [valgrind.full_path(), '--error-exitcode=1', '--leak-check=full', '--fair-sched=yes', program]
  endif
  test(
    'clean under ' + checker,
    find_program('env'),
    args: command,
    suite: ['process', 'once'],
    timeout: 900,
  )
  test(
    '@0@ found by @1@'.format(planted[0], checker),
    expect_report,
    args: [planted[1], command, planted[0]],
    suite: ['process', 'once'],
    timeout: 900,
  )
endforeach
