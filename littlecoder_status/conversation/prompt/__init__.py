"""What does the model get to read?"""
