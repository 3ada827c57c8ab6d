/** Verifies webhooks in the open, wk and standard schemes. */
module hookpost.verify {
  exports hookpost.verify;
}
