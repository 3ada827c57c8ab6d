module receiver

go 1.19

require hookpost/verify v0.0.0

replace hookpost/verify => ../../../go
