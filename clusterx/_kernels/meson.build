# Cython runs once per module. Its C is compiled once per instruction-set level and precision,
# as `name_level_bits`, and `__init__.py` imports the variant that suits the machine.

# Module -> the precisions of its vectors. None: the module is compiled once.
kernels = {
  'runtime': [],
  'c_api': [],
  'linking': [],
  'direct': [],
  'records': [],
  'copies': [],
  'whitening': [],
  'grid_cells': [],
  'labels': [],
  'shadows': [],
  'stability': [],
  'information': [],
  'paths': [],
  'graph_cuts': [],
  'borders': [],
  'store': [],
  'trees': [],
  'center_linkage': [32, 64],
  'columns': [64],
  'condensed': [32, 64],
  'dense_clusters': [64],
  'dense_pairs': [32, 64],
  'kmeans': [32],
  'label_moments': [64],
  'label_sums': [32, 64],
  'matrix_checks': [32, 64],
  'matrix_pairs': [64],
  'medoids': [64],
  'mixture': [64],
  'nearest': [32, 64],
  'ranks': [32, 64],
  'reach_pairs': [64],
  'row_linkage': [64],
  'rows': [32, 64],
  'spanning_tree': [64],
  'sparse_pairs': [64],
  'triangle': [64],
  'gibbs': [64],
  'binning': [64],
  'climbing': [64],
  'representatives': [64],
  'feature_tree': [64],
  'thresholds': [64],
}

cc = meson.get_compiler('c')
cython = find_program('cython', version: '>=3.3')
openmp = dependency('openmp', required: get_option('openmp'))
numpy = dependency('numpy')
libm = cc.find_library('m', required: false)
checked = get_option('checked')

# Without contraction a formula rounds the same way wherever it is inlined.
c_args = cc.get_supported_arguments(
  '-ffp-contract=off',
  '-fno-math-errno',
  '-fno-strict-aliasing',
  '-DNPY_NO_DEPRECATED_API=NPY_2_0_API_VERSION',
  '-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION',
  '-Wno-psabi',
  '-Wno-array-bounds',  # masked loads look too long
)
# Arrays of vectors stay in registers only if their loops are inlined and unrolled, and not turned
# into calls of memset.
if cc.get_id() == 'gcc'
  c_args += [
    '-fno-tree-loop-distribute-patterns',
    '--param=max-completely-peeled-insns=1000',
    '--param=large-stack-frame=16384',
    '--param=inline-unit-growth=150',
  ]
endif
if host_machine.system() == 'windows'
  # GCC does not align Windows' stack for wide vectors.
  c_args += cc.get_supported_arguments('-Wa,-muse-unaligned-vector-move')
endif
link_args = []
if checked
  # Cython checks memoryviews only, so a sanitizer has to watch the raw pointers.
  link_args += '-fsanitize=address,undefined'
  c_args += ['-fsanitize=address,undefined', '-O1', '-g1', '-DCHECKED=1']
endif

levels = {'baseline': []}
if not get_option('vectors')
  c_args += '-DNO_VECTORS'
elif host_machine.cpu_family() == 'x86_64' and cc.has_argument('-march=x86-64-v4')
  levels += {'avx2': ['-march=x86-64-v3'], 'avx512': ['-march=x86-64-v4', '-mprfchw']}
endif

configure_file(
  input: 'build_info.py.in',
  output: 'build_info.py',
  configuration: {
    'version': meson.project_version(),
    'compiler': cc.get_id() + ' ' + cc.version(),
    'cython': cython.version(),
    'levels': ' '.join(levels.keys()),
  },
  install_dir: py.get_install_dir() / 'clusterx/_kernels',
  install_tag: 'python-runtime',
)
py.install_sources('__init__.py', 'build_info.pyi', subdir: 'clusterx/_kernels')

directives = ','.join(
  'language_level=3',
  'boundscheck=@0@'.format(checked.to_string('True', 'False')),
  'wraparound=False',
  'initializedcheck=False',
  'cdivision=True',
  'auto_pickle=False',
  'binding=False',
  'freethreading_compatible=True',
)
sources = {
  'shared': custom_target(
    output: 'shared.c',
    command: [cython, '-3', '-X', 'freethreading_compatible=True', '--generate-shared=@OUTPUT@'],
  ),
}
foreach name, _ : kernels
  sources += {
    name: custom_target(
      input: name + '.pyx',
      output: name + '.c',
      depfile: name + '.c.dep',
      command: [
        [cython, '-M', '-X', directives, '--shared=clusterx._kernels.shared'],
        ['-I', meson.project_source_root(), '-I', meson.project_source_root() / 'clusterx/include'],
        ['@INPUT@', '-o', '@OUTPUT@'],
      ],
    ),
  }
  py.install_sources(name + '.pyi', subdir: 'clusterx/_kernels')
endforeach

foreach name, source : sources
  precisions = kernels.get(name, [])
  variants = precisions.length() == 0 ? {name: []} : {}
  foreach bits : precisions
    foreach level, flags : levels
      variant = '@0@_@1@_@2@'.format(name, level, bits)
      variants += {variant: flags + [f'-DREAL_BITS=@bits@', f'-DPyInit_@name@=PyInit_@variant@']}
    endforeach
  endforeach
  foreach variant, flags : variants
    py.extension_module(
      variant,
      source,
      c_args: c_args + flags,
      link_args: link_args,
      include_directories: '../include',
      dependencies: name == 'runtime' ? [libm, openmp] : [libm, numpy],
      install: true,
      subdir: 'clusterx/_kernels',
    )
  endforeach
endforeach
