if get_option('tests').disabled() or not find_program('gnuplot', required: get_option('tests')).found()
  subdir_done()
endif

faults = shared_module(
  'faults',
  'faults.c',
  c_args: ['-D_GNU_SOURCE', '-DTALLY_NO_INLINE'],
  include_directories: public_includes,
  dependencies: cc.find_library('dl'),
)

# The benchmark with no peers. No call of tally's is inlined, so that faults.c can intercept them all.
bench_alone = executable(
  'bench_alone',
  '../peers/tally.cpp',
  cpp_args: bench_args + '-DTALLY_NO_INLINE',
  include_directories: include_directories('..'),
  dependencies: bench_dependencies,
  link_whole: suite,
  link_depends: uncounted,
)

fit_to_time = optimised and not get_option('assertions') and get_option('b_sanitize') == 'none'

foreach name, arguments : {
  'workloads': [bench],
  'options': [bench],
  'key_files': [bench],
  'own': [bench],
  'medians': [bench],
  'charts': [bench],
  'help': [bench],
  (fit_to_time ? 'timed_build' : 'untimed_build'): [bench],
  'wrong_results': [bench_alone, faults],
  'without_peers': [bench_alone],
}
  test('bench_' + name, find_program('bench_test.sh'), args: [name, arguments], suite: 'bench', timeout: 600)
endforeach
