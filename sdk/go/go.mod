module hookpost/verify

go 1.19
