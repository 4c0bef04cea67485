- op : blend (mix_v2)
  inputs :
    {x : X, others : Others}
  outputs :
    out : Out
  attrs :
    axes : dims
  scalar :
    steps :
      data_type : int
