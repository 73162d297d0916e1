wanted = get_option('tests')

test(
  'typed',
  executable('typed', 'typed.c', dependencies: [support, tally_dep]),
  timeout: 300,
)
test(
  'consumer',
  executable('consumer', 'consumer.c', dependencies: tally_dep),
  args: meson.project_version(),
  timeout: 300,
)

# ---- The porting pages, beside the real libraries ----

peers = {
  'ghashtable': [dependency('glib-2.0', required: wanted, include_type: 'system')],
}
if cc.has_header('uthash.h', required: wanted)
  peers += {'uthash': []}
endif
# ThreadSanitizer cannot see how call_rcu() hands memory to its thread.
if get_option('b_sanitize') != 'thread'
  peers += {
    'lfht': [
      dependency('liburcu', required: wanted, include_type: 'system'),
      dependency('liburcu-cds', required: wanted, include_type: 'system'),
    ],
  }
endif
foreach name, libraries : peers
  found = true
  foreach library : libraries
    found = found and library.found()
  endforeach
  if found
    program = executable(
      'porting_' + name,
      'porting_' + name + '.c',
      'porting.c',
      dependencies: [support, tally_dep, libraries],
    )
    test('porting_' + name, program, timeout: 300)
  endif
endforeach

# ---- The examples ----

bash = find_program('bash', required: wanted)
if not bash.found() or meson.is_cross_build()
  subdir_done()
endif

run_examples = [files('examples.sh'), meson.project_build_root() / 'docs/examples']
programs = []
foreach name, program : examples
  programs += program
endforeach
test('examples', bash, args: run_examples, depends: programs, timeout: 300)
test('group_by', bash, args: [files('group_by.sh'), examples['group_by']], timeout: 300)
test('word_count', bash, args: [files('word_count.sh'), examples['word_count']], timeout: 300)

if sanitized
  subdir_done()
endif

valgrind = find_program('valgrind', required: wanted)
if valgrind.found()
  test(
    'examples_valgrind',
    bash,
    args: run_examples + [
      valgrind.full_path(),
      '--quiet',
      '--error-exitcode=99',
      '--fair-sched=yes',
      '--leak-check=full',
    ],
    depends: programs,
    suite: 'once',
    timeout: 600,
  )
endif

test('porting_pages', bash, args: [files('docs.sh'), 'porting'], suite: 'once', timeout: 120)
if import('fs').exists(meson.project_source_root() / 'README.md')
  test('readme', bash, args: [files('docs.sh'), 'readme'], suite: 'once', timeout: 120)
endif

# ---- Headers and installing ----

foreach compilers : [['gcc', 'g++'], ['clang', 'clang++']]
  if find_program(compilers[0], required: false).found() and find_program(compilers[1], required: false).found()
    test('headers_' + compilers[0], bash, args: [files('headers.sh'), compilers], suite: 'once', timeout: 300)
  endif
endforeach

# These run what they build with the machine's own compiler.
native = not meson.is_cross_build() and not get_option('b_coverage')
foreach tool : ['cc', 'c++', 'cmake', 'git', 'meson', 'ninja', 'nm', 'pkg-config', 'readelf', 'xz']
  native = native and find_program(tool, required: wanted).found()
endforeach
if native
  test('maps_page', bash, args: [files('docs.sh'), 'maps', libtally.get_shared_lib()], suite: 'once', timeout: 120)
  test('inlining', bash, args: [files('inlining.sh'), libtally.get_shared_lib()], suite: 'once', timeout: 120)
  test(
    'install',
    bash,
    args: [files('install.sh'), meson.project_build_root()],
    depends: [libtally.get_shared_lib(), libtally.get_static_lib()],
    suite: 'once',
    timeout: 600,
  )
  foreach route : ['subproject', 'tarball']
    test(route, bash, args: [files('from_source.sh'), route], suite: 'slow', timeout: 1200)
  endforeach
endif
