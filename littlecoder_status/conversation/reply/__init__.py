"""What came back, and is it of use?"""
