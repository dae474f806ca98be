[
  inputs: ["{mix,.formatter}.exs", "{bench,examples,lib,mix,script,test}/**/*.{ex,exs}"]
]
