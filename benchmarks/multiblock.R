# Time mixOmics on the tables in a folder, for multiblock.py. Arguments: the folder, and the weight of the design.
suppressMessages({
  library(dplyr)
  library(mixOmics)
})
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) read.csv(file.path(arguments[1], paste0(name, ".csv")), row.names = 1)
blocks <- list(ct = as.matrix(read("ct")), pet = as.matrix(read("pet")))
y <- factor(read("y")$y)
design <- (1 - diag(2)) * as.numeric(arguments[2])
cpu_seconds <- function(work) sum(system.time(work)[c("user.self", "sys.self")])

keep <- list(ct = c(4, 3, 2, 1), pet = c(1, 2, 3, 4))
fit <- function() block.splsda(blocks, y, ncomp = 4, keepX = keep, design = design)
model <- fit()
write.csv(do.call(rbind, model$loadings[names(blocks)]), file.path(arguments[1], "loadings.csv"))
fit_seconds <- min(replicate(5, cpu_seconds(fit())))

set.seed(0)
tune_seconds <- cpu_seconds(tune.block.splsda(
  blocks, y, ncomp = 4, test.keepX = list(ct = 1:4, pet = 1:4), design = design, folds = 5, nrepeat = 1,
  progressBar = FALSE
))
cat("\n", as.character(packageVersion("mixOmics")), fit_seconds, tune_seconds, "\n")
