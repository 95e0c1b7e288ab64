"""The objectives, and the LightningModule that trains on them."""
