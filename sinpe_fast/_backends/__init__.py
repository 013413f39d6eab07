"""The three backends. `contract` says what each must provide; `registry` loads them."""
