- backward_op : blend_grad
  forward : blend (Tensor x, Tensor[] others, Tensor mask, float share, int[] axes, str how, DataType dtype, Scalar steps) -> Tensor(out), Tensor[](parts), Tensor(noise)
  args : (Tensor x, Tensor mask, Tensor out, Tensor out_grad, float share)
  output : Tensor(x_grad), Tensor[](others_grad){others.size()}
  kernel :
    func : blend_grad
    data_type : out_grad
  no_need_buffer : x

# Its names are not those of the forward op.
- backward_op : soften_grad
  forward : soften (Tensor input, float lambda) -> Tensor(y)
  args : (Tensor input, Tensor grad_y, float lambda)
  output : Tensor(input_grad)
  kernel :
    func : soften_grad
    data_type : grad_y
