- backward_op : wobble_grad
  forward : wobble (Tensor x) -> Tensor(out)
  args : (Tensor out, Tensor out_grad)
  output : Tensor(x_grad)
  kernel :
    func : wobble_grad
  backward : wobble_double_grad
  inplace : (out_grad -> x_grad)

- backward_op : wobble_double_grad
  forward : wobble_grad (Tensor out, Tensor grad_out) -> Tensor(grad_x)
  args : (Tensor out, Tensor grad_x_grad)
  output : Tensor(grad_out_grad)
  invoke : wobble_grad(out, grad_x_grad)

- backward_op : braid_grad
  forward : braid (Tensor[] strands, Scalar axis, bool tight) -> Tensor(rope)
  args : (Tensor[] strands, Tensor rope_grad, Scalar axis = -1)
  output : Tensor[](strands_grad){strands.size()}
  composite : braid_grad(strands, rope_grad, axis, strands_grad)
  no_need_buffer : strands

- backward_op : crease_grad
  forward : crease (Tensor x, int64_t[] folds, str[] labels, str side, DataLayout layout) -> Tensor(out), Tensor(marks)
  args : (Tensor marks, Tensor out_grad, int64_t[] folds)
  output : Tensor(x_grad)
  kernel :
    func : crease_grad
    data_type : out_grad
