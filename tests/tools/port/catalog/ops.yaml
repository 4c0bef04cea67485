# Made-up ops that all give an entry. Between them they have each form that Paddle's ops.yaml uses.
- op : wobble
  args : (Tensor x)
  output : Tensor
  infer_meta :
    func : UnchangedInferMeta
  kernel :
    func : wobble
  inplace : (x -> out)
  backward : wobble_grad
  interfaces : made::up::Interface

- op : braid
  args : (Tensor[] strands, Scalar(int64_t) axis = -1, bool tight = true)
  output : Tensor(rope)
  kernel :
    func : braid
    data_type : strands
  backward : braid_grad

- op : fray
  args : (Tensor rope, IntArray lengths = {}, int count = 2)
  output : Tensor[]{count}
  kernel :
    func : fray

- op : settle_
  args : (Tensor level, Tensor[] history, Tensor rate, Scalar drag = 0.9f, double slack = 1e-6,
    float[] stops = {0.5, 1.5}, int64_t patience = 1000)
  output : Tensor(level_out), Tensor[](history_out){history.size()}
  kernel :
    func : settle {dense, dense, dense -> dense, dense},
           settle_sparse {selected_rows, dense, dense -> selected_rows, dense}
    data_type : level
  optional : history, history_out
  inplace : (level -> level_out), (history -> history_out)

- op : stipple
  args : (IntArray shape, Scalar[] shades, DataType dtype = DataType::FLOAT32, Place place = {})
  output : Tensor(out)
  kernel :
    func : stipple
    param : [shape, shades, dtype]
    data_type : dtype
    backend : place

- op : crease
  args : (Tensor x, int64_t[] folds = {1, 1}, str[] labels = {}, str side = "",
    DataLayout layout = DataLayout::NCHW)
  output : Tensor(out), Tensor(marks)
  kernel :
    func : crease
  view : (x -> out)
  intermediate : marks
  backward : crease_grad

- op : wobble_twice
  args : (Tensor x, DataType dtype = DataType::UNDEFINED)
  output : Tensor(out)
  invoke : wobble(wobble(x))
