"""What every training needs: the recipe, the loop and the optimiser."""
