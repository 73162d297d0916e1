check = dependency('check', required: get_option('tests'), include_type: 'system')
if not check.found()
  subdir_done()
endif

# Suites that ./run test treats apart:
#   once   drives outside programs, so repeating it under each sanitizer would show nothing new
#   slow   left to .ci/run
#   soak   takes TALLY_TEST_SECONDS, and is what ./run soak runs
add_test_setup('default', exclude_suites: ['slow'], is_default: true)
add_test_setup('everything')

sanitized = get_option('b_sanitize') != 'none'
test_args = ['-D_GNU_SOURCE']
support_includes = include_directories('support')

# main() and the helpers, without the library, for tests that link a variant of it.
support_sources = files(
  'support/aborts.c',
  'support/heap.c',
  'support/main.c',
  'support/map_subject.c',
  'support/set_subject.c',
  'support/subject.c',
  'support/workers.c',
)
support_headers = declare_dependency(
  compile_args: test_args,
  include_directories: [public_includes, support_includes],
  dependencies: [check, dependency('threads'), cc.find_library('m')],
)

support = declare_dependency(
  link_with: static_library('support', support_sources, dependencies: support_headers),
  dependencies: support_headers,
)

# For process/. It lies as deep in the build as the original, whose search path is relative.
second_copy = custom_target(
  'second_copy',
  input: libtally.get_shared_lib(),
  output: 'second_copy.so',
  command: ['cp', '@INPUT@', '@OUTPUT@'],
  build_by_default: true,
)

subdir('table')
subdir('stats')
subdir('adoption')
subdir('protocol')
subdir('process')
subdir('tools')
subdir('top')
