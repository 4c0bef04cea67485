# Made-up ops, in the form of Paddle's ops.yaml.
- op : blend
  args : (Tensor x, Tensor[] others, Tensor mask, float share = 1.0f/4, int[] axes = {0, -1},
    str how = "a, b)", DataType dtype = DataType::UNDEFINED, Scalar steps = (2 << 12) - 1)
  output : Tensor(out), Tensor[](parts){others.size()}, Tensor(noise)
  infer_meta :
    func : BlendInferMeta
  kernel :
    func : blend {dense, dense, dense -> dense, dense, dense}
    data_type : dtype > others
  optional : mask, noise
  intermediate : noise
  backward : blend_grad

- op : soften
  args : (Tensor x, float lambda = .5f)
  output : Tensor
  kernel :
    func : soften
  backward : soften_grad

- op : ramp
  args : (IntArray shape, DataType dtype = DataType::INT64, Place place = CPUPlace())
  output : Tensor(out)
  kernel :
    func : ramp
    data_type : dtype

- op : attach
  args : (Tensor x, Block body)
  output : Tensor(out)
