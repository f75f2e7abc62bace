project('clusterx-example', 'c', 'cython', default_options: ['buildtype=release'])

py = import('python').find_installation(pure: false)
openmp = dependency('openmp', required: false)
include = run_command(
  py, '-c', 'import clusterx; print(clusterx.get_include())', check: true,
).stdout().strip()

py.extension_module(
  'in_cython',
  'in_cython.pyx',
  cython_args: ['-I', include],
  c_args: '-I' + include,
  dependencies: openmp,
  install: true,
)
py.extension_module('in_c', 'in_c.c', c_args: '-I' + include, dependencies: openmp, install: true)
