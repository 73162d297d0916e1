# These link all of stats/ and none of lib/, so a call from the one to the other would not link.
foreach name : ['formats', 'judgement', 'numbers']
  test(
    name,
    executable(name, name + '.c', include_directories: stats_includes, link_whole: libstats, dependencies: support),
    timeout: 300,
  )
endforeach
