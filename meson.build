project(
  'clusterx',
  'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=gnu11,c11'],
)

py = import('python').find_installation(pure: false)

folders = [
  ['_base', '_batch', 'classify', 'density', 'distance', 'grid', 'hierarchy', 'mixture'],
  ['partition', 'validation', 'cli', 'dask', 'datasets', 'include', 'plot', 'sklearn', 'storage'],
]
foreach folder : folders[0] + folders[1]
  install_subdir(
    'clusterx' / folder,
    install_dir: py.get_install_dir() / 'clusterx',
    install_tag: 'python-runtime',
    exclude_directories: ['__pycache__'],
  )
endforeach
foreach file : ['__init__.py', 'batch.py', 'compiled.py', 'scaled.py', 'py.typed']
  py.install_sources('clusterx' / file, subdir: 'clusterx')
endforeach

subdir('clusterx/_kernels')
