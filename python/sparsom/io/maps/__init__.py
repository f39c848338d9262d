"""The codebook files of SOM_PAK and the Databionic ESOM Tools."""
