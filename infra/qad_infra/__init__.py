"""Whatever costs money: prices, the ledger, the cloud client and SSH."""
